archive: train-clean-5.tar.gz
mirrors:
  - https://www.openslr.org/resources/31/train-clean-5.tar.gz
checksum: md5:5df7d4e78065366204ca6845bb08f490
more:
  - archive: dev-clean-2.tar.gz
    mirrors:
      - https://www.openslr.org/resources/31/dev-clean-2.tar.gz
    checksum: md5:6d7ab67ac6a1d2c993d050e16d61080d
landmark: train-clean-5
