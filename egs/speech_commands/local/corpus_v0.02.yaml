archive: speech_commands_v0.02.tar.gz
mirrors:
  - https://storage.googleapis.com/download.tensorflow.org/data/speech_commands_v0.02.tar.gz
  - http://download.tensorflow.org/data/speech_commands_v0.02.tar.gz
checksum: sha256:af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58
landmark: "*/*_nohash_*"
