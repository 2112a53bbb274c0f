# Three real OpenTelemetry instrumentations of the OpenAI client, for tests/sources/test_instrumented.py.
# They have an environment of their own, so that they cannot change the versions under test. Sourced by .ci/run.

python -m venv "$SCRATCH/otel"
"$SCRATCH/otel/bin/pip" install -q openai opentelemetry-sdk opentelemetry-exporter-otlp-proto-common \
    opentelemetry-instrumentation-genai-openai openinference-instrumentation-openai opentelemetry-instrumentation-openai
export HANSARD_OTEL_PYTHON="$SCRATCH/otel/bin/python"
