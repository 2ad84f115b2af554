archive: speech_commands_v0.01.tar.gz
mirrors:
  - https://storage.googleapis.com/download.tensorflow.org/data/speech_commands_v0.01.tar.gz
  - http://download.tensorflow.org/data/speech_commands_v0.01.tar.gz
checksum: sha256:743935421bb51cccdb6bdd152e04c5c70274e935c82119ad7faeec31780d811d
landmark: "*/*_nohash_*"
