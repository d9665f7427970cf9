#!/usr/bin/env bash
# pack.sh FILE packs what check.sh needs, laid out as the repository is. `make gpu-bundle` runs it.
set -euo pipefail
archive=$(realpath -m "$1")
cd "$(dirname "$0")/../.."
python=$WEFT_DEPS/venv/bin/python
most_bytes=50000000

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/weft-gpu-bundle
mkdir -p "$bundle"/{runtime,python}

programs=(build/bin/{weft,gpu_cuda_test,gpu_bench,logits_probe,replies_probe}
  build/lib/libweft-cuda.so)
for source in tests/port/ptx/*.cu; do
  programs+=("build/bin/ptx/ptx_$(basename "$source" .cu)")
done
cp --parents -t "$bundle" "${programs[@]}" LICENSE pyproject.toml bench/gpu/*.py \
  tests/conftest.py tests/support/*.py tests/reference/{test_gpu*,random_blocks}.py \
  tests/gpu/{check.sh,*.awk,*.txt}
(cd "$bundle" && strip "${programs[@]}")
ln -s tests/gpu/check.sh "$bundle/check"
tests/gpu/kernel_names.sh >"$bundle/kernels.txt"
echo "Weft $(git describe --always --dirty 2>/dev/null || echo 'outside git')" \
  >"$bundle/version.txt"

scripts/libraries_to_pack.sh "${programs[@]}" | xargs cp -L -t "$bundle/runtime"

# What the model tests need that a machine with PyTorch may lack: pure Python, and a tokenizer.
"$python" - "$bundle" <<'PYTHON'
import importlib.metadata, shutil, sys
from pathlib import Path
from huggingface_hub import hf_hub_download

bundle = Path(sys.argv[1])
for package in ["gguf", "httpx2", "httpcore2", "truststore"]:
    for file in importlib.metadata.files(package):
        if file.parts[0] != ".." and file.suffix != ".pyc":
            (bundle / "python" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.locate(), bundle / "python" / file)

tokenizer = Path(hf_hub_download("openai-community/gpt2", "tokenizer.json"))
repository = bundle / "hub" / tokenizer.parents[2].name
(repository / "snapshots" / tokenizer.parent.name).mkdir(parents=True)
shutil.copy(tokenizer, repository / "snapshots" / tokenizer.parent.name)
(repository / "refs").mkdir()
(repository / "refs" / "main").write_text(tokenizer.parent.name)
PYTHON

tar -czf "$work/packed" -C "$work" --owner=0 --group=0 weft-gpu-bundle
bytes=$(stat -c %s "$work/packed")
if [ "$bytes" -ge "$most_bytes" ]; then
  echo "pack: the bundle takes $bytes bytes, but must be under $most_bytes" >&2
  exit 1
fi
mv "$work/packed" "$archive"
echo "$1: $((bytes / 1000000)) MB. Unpack it and run weft-gpu-bundle/check, or use make gpu-check."
