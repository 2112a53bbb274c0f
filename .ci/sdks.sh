# The model SDKs in three versions, with aiohttp, for tests/record/test_sdk_versions.py. Sourced by .ci/run.

export HANSARD_SDKS="$SCRATCH/sdks"

install_sdks() {
    python -m venv "$HANSARD_SDKS/$1"
    "$HANSARD_SDKS/$1/bin/pip" install -q . hypothesis pytest pytest-asyncio "openai[aiohttp]$2" "anthropic[aiohttp]$3"
}

install_sdks oldest ==1.109.1 ==0.69.0
install_sdks openai2 '==2.54.*' ==0.69.0
install_sdks newest '' ''
