# gmm.yaml on the filterbank of hybrid.yaml, so that the scores of the two can be averaged.
system: gmm
features:
  type: mfcc
  num_mel_bins: 40
lm:
  order: 3
model:
  states: 4  # AN4 is spoken slowly; 3 suits read and conversational speech
train:
  gaussians: 3000
