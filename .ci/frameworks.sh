# Agent frameworks, for tests/gateway/test_frameworks.py. Each has an environment of its own. Sourced by .ci/run.

export HANSARD_FRAMEWORKS="$SCRATCH/frameworks"
python -m venv "$HANSARD_FRAMEWORKS/uv"
"$HANSARD_FRAMEWORKS/uv/bin/pip" install -q uv

framework() {
    local uv="$HANSARD_FRAMEWORKS/uv/bin/uv" folder="$HANSARD_FRAMEWORKS/$1"
    shift
    "$uv" venv -q --python "$(command -v python)" "$folder"
    UV_NATIVE_TLS=1 "$uv" pip install -q --python "$folder/bin/python" "$@"
}
framework openai-agents openai-agents
# This one also records itself, and so needs what the recorder does.
framework langgraph langgraph langchain-openai langchain-anthropic google-re2 msgspec zstandard
framework pydantic-ai 'pydantic-ai-slim[anthropic]' opentelemetry-sdk opentelemetry-exporter-otlp-proto-http

mkdir "$HANSARD_FRAMEWORKS/vercel"
npm install --prefix "$HANSARD_FRAMEWORKS/vercel" --silent --no-audit --no-fund --ignore-scripts \
    ai @ai-sdk/openai @ai-sdk/anthropic zod
