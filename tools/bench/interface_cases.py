"""What interfaces.py times: shell commands that run in a folder of inputs and write to out/.

A peer does the same job with its own programs. Kaldi's find steps/ and utils/ here; ours are under $ROOT.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from asrkit.systems.opening import open_model


class Case(NamedTuple):
    name: str
    grows_with: str  # a field of `Size`; "clip"; or nothing, if there is one size
    command: str
    peer: str = ""  # "NAME: COMMAND"
    before: str = ""  # not timed


_WER_DETAILS = """align-text --special-symbol='***' ark:table/text ark:first/text ark,t:- |
  utils/scoring/wer_per_utt_details.pl --special-symbol '***' | tee out/per_utt |
  utils/scoring/wer_per_spk_details.pl table/utt2spk > out/per_spk
utils/scoring/wer_ops_details.pl --special-symbol '***' < out/per_utt | sort > out/ops
"""
_WER = """compute-wer --text ark:table/text ark:first/text
compute-wer-bootci ark:table/text ark:first/text
for side in table first; do
  perl -lane 'print join " ", shift @F, split //, join "", @F' $side/text > out/$side.txt
done
compute-wer --text ark:out/table.txt ark:out/first.txt
"""
_KN = """(cut -d' ' -f2- table/text; cat sentences) | python utils/lang/make_kn_lm.py -ngram-order 3 > out/lm.arpa
utils/prepare_lang.sh out/dict '<unk>' out/tmp out/lang
"""
_PERPLEXITY = """python -c 'import kenlm; sum(map(kenlm.Model("lang/lm.arpa").score, open("sentences")))'"""
_ROVER = """for side in first second third; do
  awk '{for (i = 2; i <= NF; i++) print $1, 1, i, 1, $i}' $side/text > out/$side.ctm
done
sctk rover -h out/first.ctm ctm -h out/second.ctm ctm -h out/third.ctm ctm -o out/ctm -m meth1 -f 0
"""
_MFCC = "steps/make_mfcc.sh --nj $NJ --mfcc-config {config} out/data && steps/compute_cmvn_stats.sh out/data\n"
_KALDI_FEATURES = _MFCC.format(config="$KALDI_WORK/conf/mfcc.conf")
_KALDI_DECODE = """cp $KALDI_WORK/exp/tri3/{final.*,*_opts,tree} out
steps/decode_fmllr.sh --nj $NJ --skip-scoring true $KALDI_WORK/exp/tri3/graph out/data out/decode
lattice-best-path --lm-scale=14 'ark:gunzip -c out/decode/lat.*.gz |' ark,t:out/text
"""
_KALDI_ALIGN = """steps/align_fmllr.sh --nj $NJ out/data $KALDI_WORK/data/lang $KALDI_WORK/exp/tri3 out/ali
steps/get_train_ctm.sh out/data $KALDI_WORK/data/lang out/ali
"""
_ONE_CLIP = "mkdir out/data; echo a $PWD/clip.wav > out/data/wav.scp; echo a a | tee out/data/{utt2spk,spk2utt}"
_ESPNET = """unzip -q "$MODEL" -d out/model; data=$PWD/out/data; cd out/model
"$ESPNET_PYTHON" -m espnet2.bin.asr_inference --asr_train_config "$(find . -name config.yaml)" \
  --asr_model_file "$(find . -name '*.pth')" --data_path_and_name_and_type $data/wav.scp,speech,sound --output_dir text
"""
_TRANSFORMERS = """python -c '
import sys, soundfile, transformers
recognise = transformers.pipeline("automatic-speech-recognition", sys.argv[1].removeprefix("hf:"))
for line in open("out/data/wav.scp"):
    print(recognise(soundfile.read(line.split(None, 1)[1].strip(), dtype="float32")[0]))' "$MODEL"
"""
_BRIEFLY = "--set train.epochs=1 --set train.average=1"


def _utility(name: str, arguments: str, before: str = "") -> Case:
    return Case(f"utils/{name}", "rows", f"$ROOT/utils/{name} {arguments}", f"Kaldi: utils/{name} {arguments}", before)


def _data(command: str, arguments: str, utility: Case) -> tuple[Case, Case]:
    return utility._replace(name=f"asrkit data {command}", command=f"asrkit data {command} {arguments}"), utility


def _asrkit(command: str, grows_with: str, arguments: str, peer: str = "", before: str = "") -> Case:
    return Case(f"asrkit {command}", grows_with, f"asrkit {command} {arguments}", peer, before)


def tool_cases() -> list[Case]:
    """Those that take no model."""
    copied, shuffled = "cp -r table out", "cp -r table out; shuf table/text | tail -n +3 > out/table/text"
    options = "stage=0 option_names=stage; set -- --stage 3; . {}utils/parse_options.sh"
    recipe = "asrkit new out/recipe --from yesno --corpus $CORPORA/waves_yesno"
    return [
        _asrkit("--help", "", ""),
        *_data("validate", "table", _utility("validate_data_dir.sh", "--no-feats table")),
        *_data("fix", "out/table", _utility("fix_data_dir.sh", "out/table", shuffled)),
        *_data(
            "subset", "table $((ROWS / 2)) out/part", _utility("subset_data_dir.sh", "table $((ROWS / 2)) out/part")
        ),
        *_data("combine", "table other out/both", _utility("combine_data.sh", "out/both table other")),
        *_data("split", "out/table 8", _utility("split_data.sh", "out/table 8", copied)),
        *_data("spk2utt", "table/utt2spk", _utility("utt2spk_to_spk2utt.pl", "table/utt2spk")),
        _utility("best_wer.sh", "< wer_lines"),
        Case("utils/parse_options.sh", "", options.format("$ROOT/"), "Kaldi: " + options.format("")),
        _asrkit(
            "data hold-out", "rows", "table out/a out/b", "Kaldi: utils/subset_data_dir_tr_cv.sh table out/a out/b"
        ),
        _asrkit("data import", "files", "corpus out/data"),
        Case("asrkit data import, a CSV file into sets", "files", "asrkit data import --split corpus.csv out/data"),
        _asrkit("download", "files", "corpus.yaml out --corpus corpus.tar"),
        _asrkit("new", "", "out/recipe"),
        _asrkit("run", "", "out/empty.py", before="touch out/empty.py"),
        _asrkit("prepare", "", "$ROOT/egs/yesno/local/prepare_data.py $CORPORA/waves_yesno out/data"),
        _asrkit(
            "features",
            "files",
            "gmm.yaml audio out/data",
            "Kaldi: cp -r audio out/data; touch out/conf; " + _MFCC.format(config="out/conf"),
        ),
        _asrkit("lang dict", "rows", "table out/dict"),
        _asrkit(
            "lang build", "rows", "gmm.yaml table dict out/lang --lm-text sentences", f"Kaldi: {_KN}", "cp -r dict out"
        ),
        _asrkit("lang perplexity", "rows", "lang/lm.arpa sentences", f"kenlm: {_PERPLEXITY}"),
        _asrkit("score", "rows", "table/text first/text", f"Kaldi: {_WER}"),
        Case(
            "local/score.sh",
            "rows",
            "$ROOT/local/score.sh table out/first",
            f"Kaldi: {_WER}{_WER_DETAILS}",
            "cp -r first out",
        ),
        _asrkit(
            "compare",
            "rows",
            "exp/first/decode exp/second/decode",
            "Kaldi: compute-wer-bootci ark:table/text ark:first/text ark:second/text",
        ),
        _asrkit("combine", "rows", "first second third out/all", f"SCTK: {_ROVER}"),
        _asrkit("keywords", "rows", "table out/first", before="cp -r first out"),
        _asrkit("submission", "rows", "first sample.csv out/submission.csv"),
        _asrkit("results", "rows", "exp"),
        _asrkit("report", "rows", "exp out/report.html"),
        Case("run.sh, yesno", "", "out/recipe/run.sh", before=recipe),
        Case("run.sh, the first run", "", "NUMBA_CACHE_DIR=$PWD/out/numba out/recipe/run.sh", before=recipe),
        Case("run.sh, unchanged", "", "out/recipe/run.sh", before=f"{recipe}; out/recipe/run.sh"),
    ]


def training_case(name: str) -> Case:
    """One epoch of AN4's config, or for `kws` the template's, with features, alignments and tuning."""
    folder, settings = "$ROOT/egs/an4/conf", "" if name == "gmm" else _BRIEFLY
    before = "cp -r train dev out"
    if name == "kws":
        folder, before = "$ROOT/local/template/conf", f"{before}; sed -i -E 's/^(\\S+ \\S+).*/\\1/' out/*/text"
    config = f"{folder}/{name}.yaml"
    before += f"; asrkit lang dict out/train out/dict; asrkit lang build {config} out/train out/dict out/lang"
    return Case(
        f"asrkit train, {name}",
        "training",
        f"asrkit train {config} out/train out/dev out/lang out/model {settings}",
        "",
        before,
    )


def model_cases(name: str, model: Path) -> Iterator[Case]:
    """$MODEL is `model`."""
    stored = open_model(model)
    decode = align = ""
    if stored.config.system == "gmm":
        decode, align = (f"Kaldi: {_KALDI_FEATURES}{own}" for own in (_KALDI_DECODE, _KALDI_ALIGN))
    elif "ESPnet" in stored.manifest.description:
        decode = f"ESPnet: {_ESPNET}"
    elif str(model).startswith("hf:"):
        decode = f"transformers: {_TRANSFORMERS}"
    copied, transcribe = "cp -r speech out/data", 'asrkit transcribe "$MODEL"'
    lone = decode.replace("$NJ", "1")
    yield Case(f"asrkit transcribe, {name}", "clip", f"{transcribe} clip.wav", lone, _ONE_CLIP)
    yield Case(f"asrkit transcribe, the first run, {name}", "", f"NUMBA_CACHE_DIR=$PWD/out {transcribe} clip.wav")
    yield Case(f"asrkit transcribe, a long file, {name}", "utterances", f"{transcribe} long.wav --format srt")
    yield Case(f"asrkit transcribe, many files, {name}", "utterances", f"{transcribe} $(cut -d' ' -f2 speech/wav.scp)")
    yield Case(f"asrkit decode, {name}", "utterances", 'asrkit decode "$MODEL" speech out/decode', decode, copied)
    if stored.config.system != "kws":
        yield Case(f"asrkit align, {name}", "utterances", 'asrkit align "$MODEL" speech out/aligned', align, copied)
    yield Case(f"asrkit inspect, {name}", "clip", 'asrkit inspect "$MODEL" clip.wav --plot out/plot.png')
    yield Case(f"asrkit pack, {name}", "", 'asrkit pack "$MODEL" out/model.zip')
