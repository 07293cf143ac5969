"""Finds an ONNX model on this machine, and downloads it only if it is not there."""

import logging
from pathlib import Path

from rag.encoders.encoder import EncoderUnavailableError

_log = logging.getLogger(__name__)

_GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_COMPANIONS = ("tokenizer.json", "sentence_bert_config.json", "1_Pooling/config.json")


def find_model(model: str) -> tuple[Path, Path]:
    """The model's folder and its graph, the int8 one where there is a choice."""
    if Path(model).expanduser().is_dir():
        folder: Path | None = Path(model).expanduser()
    elif not _graph_in(folder := _cached(model)):
        folder = _download(model)
    if folder is None or (graph := _graph_in(folder)) is None:
        raise EncoderUnavailableError(
            f"{model} lacks tokenizer.json or onnx/model.onnx. "
            "For a model without an ONNX export, set encoder.backend to sentence-transformers."
        )
    return folder, graph


def _graph_in(folder: Path | None) -> Path | None:
    if folder is None or not (folder / "tokenizer.json").is_file():
        return None
    return next((folder / name for name in _GRAPHS if (folder / name).is_file()), None)


def _cached(model: str) -> Path | None:
    # The hub's own look-up imports its HTTP client, which takes longer than answering does.
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, "--".join(["models", *model.split("/")]))
    try:
        return repository / "snapshots" / (repository / "refs" / "main").read_text().strip()
    except OSError:
        return None


def _download(model: str) -> Path:
    from huggingface_hub import model_info, snapshot_download
    from huggingface_hub.constants import HF_HUB_ETAG_TIMEOUT

    try:
        # Unlike a listing of files, this is not retried for half a minute on a machine without a network.
        offered = {file.rfilename for file in model_info(model, timeout=HF_HUB_ETAG_TIMEOUT).siblings or ()}
        _log.info("Downloading the encoder %s. This happens once.", model)
        graph = next((name for name in _GRAPHS if name in offered), _GRAPHS[0])
        return Path(snapshot_download(model, allow_patterns=[graph, f"{graph}_data", *_COMPANIONS]))
    except Exception as error:  # The hub passes on whatever its HTTP client raises.
        reason = str(error).partition("\n")[0]
        raise EncoderUnavailableError(
            f"The encoder {model} is not on this machine and could not be downloaded ({reason})."
        ) from error
