"""llama.cpp's converter, run in this process so that torch is imported only once."""

import contextlib
import importlib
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


def convert(folder, out, file_type="ALL_F32", **options):
    """A folder with no tokenizer gives a file with no vocabulary."""
    with _bundled_gguf(), torch.inference_mode():
        conversion = importlib.import_module("conversion")
        file_types = importlib.import_module("gguf").LlamaFileType
        settings = conversion.ModelBase.load_hparams(folder, False)
        architecture = conversion.get_model_architecture(settings, conversion.ModelType.TEXT)
        converter_class = conversion.get_model_class(architecture)
        converter = converter_class(folder, file_types[file_type], out, **options)
        if not (folder / "tokenizer.json").exists():
            converter.set_vocab = lambda: converter.gguf_writer.add_tokenizer_model("none")
        converter.write()
    return out
