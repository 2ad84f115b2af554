# HMM-GMM. Sizes and beams were chosen on part of dev.
system: gmm
train:
  mono_gaussians: 1000
  leaves: 3000
  gaussians: 24000
  iterations: 18
  realign_every: 3
tune:
  utterances: 200
  beam: 10
  max_active: 2000
  lattice_beam: 4
decode:
  beam: 11
  first_beam: 8
  max_active: 3000
