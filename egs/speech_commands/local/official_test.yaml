archive: speech_commands_test_set_v0.02.tar.gz
mirrors:
  - https://storage.googleapis.com/download.tensorflow.org/data/speech_commands_test_set_v0.02.tar.gz
  - http://download.tensorflow.org/data/speech_commands_test_set_v0.02.tar.gz
checksum: sha256:cc2a00c1147c2254e9be3fa0f779d8c17421dc349b86366567a8edfa9acd51df
landmark: "_unknown_/*.wav"
