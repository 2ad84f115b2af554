# HMM-GMM for two words.
system: gmm
lm:
  order: 1  # the words are random, and every training file begins with NO
train:
  last_rung: mono
  mono_gaussians: 100
