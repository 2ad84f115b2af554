# gmm.yaml on the filterbank of hybrid.yaml, so that the scores of the two can be averaged.
system: gmm
features:
  type: mfcc
  num_mel_bins: 40
lm:
  type: isolated  # one word or nothing
model:
  states: 4  # single words are spoken slowly
  fmllr_least_frames: 150  # a few clips; adapting to a lone one costs more than it gives
train:
  gaussians: 3000
