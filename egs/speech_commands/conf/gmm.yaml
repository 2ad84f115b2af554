# HMM-GMM. docs/models.md lists every setting; these were chosen by cross-validation over speakers.
system: gmm
features:
  type: mfcc
lm:
  type: isolated  # one word or nothing
model:
  states: 4  # single words are spoken slowly
  fmllr_least_frames: 150  # a few clips; adapting to a lone one costs more than it gives
train:
  gaussians: 3000
