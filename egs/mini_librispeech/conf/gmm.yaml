# HMM-GMM, at the sizes of Kaldi's recipe for this corpus.
system: gmm
train:
  leaves: 2500
  gaussians: 15000
