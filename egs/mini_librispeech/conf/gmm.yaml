# HMM-GMM, at the sizes of Kaldi's recipe for this corpus. Wider beams gained nothing on dev.
system: gmm
model:
  adaptation_passes: 1
train:
  leaves: 2500
  gaussians: 15000
tune:
  utterances: 200
  beam: 10
  max_active: 2000
  lattice_beam: 4
decode:
  beam: 11
  first_beam: 8
  max_active: 3000
