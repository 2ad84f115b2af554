archive: cmudict.dict
mirrors:
  - https://raw.githubusercontent.com/cmusphinx/cmudict/0f8072f814306c5ee4fbf992ed853601b12c01f9/cmudict.dict
checksum: sha256:81917843c7f44ce2b094ac63873c2c7a4cf802040792c455ba3ca406891c3d22
landmark: cmudict.dict
remedy: Give a copy that you have with --cmudict FILE, or spell every word by its letters with --cmudict none.
