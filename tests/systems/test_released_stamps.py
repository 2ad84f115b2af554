"""What users trained must stay current: its stamps and checkpoint folders are hashes of these sections."""

from asrkit.core.stamps import digest
from asrkit.systems.registry import parse_config


def test_new_settings_leave_the_hashes_of_format_version_1_alone():
    gmm, network = parse_config({}, ""), parse_config({"system": "deepspeech", "tokens": {"type": "char"}}, "")
    sections = (gmm.features, gmm.tokens, gmm.lm, gmm.model, gmm.train, network.model, network.augment, network.train)
    assert digest(sections)[:16] == "c8f2a43d274e96a1"
