"""llama.cpp's converter, run in this process so that torch is imported only once."""

import contextlib
import importlib
import json
import sys

import torch
from locations import LLAMA_CPP

_bundled_modules = {}


def _take_gguf_modules():
    names = [name for name in sys.modules if name.partition(".")[0] == "gguf"]
    return {name: sys.modules.pop(name) for name in names}


@contextlib.contextmanager
def _bundled_gguf():
    """The converter needs the `gguf` that comes with it, and the tests keep the pinned one."""
    pinned, path = _take_gguf_modules(), sys.path.copy()
    sys.modules.update(_bundled_modules)
    sys.path[:0] = [str(LLAMA_CPP / "gguf-py"), str(LLAMA_CPP)]
    try:
        yield
    finally:
        _bundled_modules.update(_take_gguf_modules())
        sys.modules.update(pinned)
        sys.path[:] = path


@contextlib.contextmanager
def _counted_tokenizer(folder, size):
    """The converter cuts Gemma's embedding to the length of its tokenizer."""
    path = folder / "tokenizer.json"
    path.write_text(json.dumps({"model": {"vocab": [""] * size}, "added_tokens": []}))
    try:
        yield
    finally:
        path.unlink()


def convert(folder, out, file_type="ALL_F32", pre_tokenizer=None, **options):
    """A folder with no tokenizer gives a file with no vocabulary.

    The converter knows only published tokenizers. For another, name its `pre_tokenizer`.
    """
    with _bundled_gguf(), torch.inference_mode(), contextlib.ExitStack() as stack:
        conversion = importlib.import_module("conversion")
        file_types = importlib.import_module("gguf").LlamaFileType
        settings = conversion.ModelBase.load_hparams(folder, False)
        architecture = conversion.get_model_architecture(settings, conversion.ModelType.TEXT)
        # Ministral 8B was published under Mistral's name, the only one that the converter knows.
        architecture = architecture.replace("MinistralFor", "MistralFor")
        converter_class = conversion.get_model_class(architecture)
        text = settings.get("text_config", settings)
        converter_class.no_mtp = not text.get("mtp_num_hidden_layers")
        converter = converter_class(folder, file_types[file_type], out, **options)
        if pre_tokenizer:
            converter.get_vocab_base_pre = lambda _: pre_tokenizer
        if not (folder / "tokenizer.json").exists():
            stack.enter_context(_counted_tokenizer(folder, text["vocab_size"]))
            inner = getattr(converter, "impl", converter)
            inner.set_vocab = lambda: inner.gguf_writer.add_tokenizer_model("none")
        converter.write()
    return out
