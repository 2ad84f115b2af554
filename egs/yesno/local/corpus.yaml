archive: waves_yesno.tar.gz
mirrors:
  - https://www.openslr.org/resources/1/waves_yesno.tar.gz
checksum: sha256:c3f49e0cca421f96b75b41640749167b52118f232498667ca7a5f9416aef8e73
landmark: "[01]_[01]_*.wav"
