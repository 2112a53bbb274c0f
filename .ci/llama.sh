# A real llama-server with a small model, for tests/rerun/test_llama.py. Sourced by .ci/run.

llama_dir="$SCRATCH/llama"
mkdir -p "$llama_dir"
micromamba create -q -y -p "$llama_dir/server" -c conda-forge 'llama.cpp=*=cpu*'

# The converter has an environment of its own, so that the tests cannot come to depend on its packages.
python -m venv "$llama_dir/converter"
"$llama_dir/converter/bin/pip" install -q gguf numpy huggingface_hub
"$llama_dir/converter/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct \
    config.json tokenizer.json tokenizer_config.json model.safetensors --local-dir "$llama_dir/smol" >/dev/null
"$llama_dir/converter/bin/python" "$SHARED/tools/smol_to_gguf.py" "$llama_dir/smol" "$llama_dir/smol.gguf"

llama_port=$(python -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
# Without the prompt cache, a repeated request does the same arithmetic, and so gives the same tokens.
"$llama_dir/server/bin/llama-server" -m "$llama_dir/smol.gguf" --host 127.0.0.1 --port "$llama_port" \
    -c 2048 -np 1 --jinja --chat-template-file "$SHARED/tools/smol_tools.jinja" \
    --no-cache-prompt --offline --no-webui >"$llama_dir/server.log" 2>&1 &
SERVER_PIDS+=($!)

export HANSARD_LLAMA_URL="http://127.0.0.1:$llama_port"
if ! python - <<'PY'
import os, time, urllib.request

direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for _ in range(240):
    try:
        direct.open(os.environ["HANSARD_LLAMA_URL"] + "/health", timeout=5)
        break
    except OSError:
        time.sleep(0.5)
else:
    raise SystemExit("llama-server did not become ready")
PY
then
    tail -n 40 "$llama_dir/server.log" >&2
    exit 1
fi
