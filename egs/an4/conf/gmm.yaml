# HMM-GMM. docs/models.md lists every setting; these were chosen by cross-validation over speakers.
system: gmm
features:
  type: mfcc
lm:
  order: 3
model:
  states: 4  # AN4 is spoken slowly; 3 suits read and conversational speech
train:
  gaussians: 3000
