# Mask-CTC: a Conformer with CTC and a masked-LM decoder, sized for two cores. Its settings are AN4's, not tuned here.
system: attention
features:
  type: logmel
  window: hann
  num_mel_bins: 40
tokens:
  type: bpe  # nearly whole words, since Mask-CTC can replace a token but cannot add or drop one
  size: 300
lm:
  type: isolated
model:
  normalisation: {over: utterance}
  encoder:
    type: conformer
    size: 96
    layers: 4
    hidden_size: 256
    input_channels: 24
    macaron: false
    intermediate_layers: [2]
  decoder:
    type: mlm
    layers: 2
    hidden_size: 256
  ctc_weight: 0.5
augment:
  speed: [0.87, 1.13]
  time_warp: 5
  frequency_masks: 2
  frequency_mask_bins: 8
  time_masks: 1
  time_mask_frames: 8
train:
  epochs: 20
  batch_size: 32
  optimizer: muon
  learning_rate: 6e-3
  second_momentum: 0.98
  weight_decay: 0.1
  schedule: one_cycle
  clip_norm: 50
  average: 5
