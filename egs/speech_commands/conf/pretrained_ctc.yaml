# A wav2vec 2.0 encoder fine-tuned with CTC, which wants a GPU. It needs the pretrained extra.
# With --set model.fine_tune=false it is taken as it is, and only the search is tuned.
system: wav2vec2
features: {type: waveform, sample_rate: 16000, frame_shift_ms: 5}
tokens:
  type: char
lm:
  type: isolated
model:
  encoder: facebook/wav2vec2-base-960h
augment:
  speed: [0.9, 1.1]
  time_masks: 0.5  # frames are 5 ms here
  time_mask_frames: 20
train:
  epochs: 10
  batch_size: 32
  learning_rate: 5e-5
  second_momentum: 0.98
  weight_decay: 0.01
  schedule: one_cycle
  clip_norm: 50
