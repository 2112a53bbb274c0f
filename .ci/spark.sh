# Spark, which reads the cold tier's index in a test. It runs inside that test, on loopback. Sourced by .ci/run.
python -m pip install --quiet 'pyspark>=4,<5'
if ! java -version 2>&1 | grep -Eq 'version "(17|21)\.'; then
    micromamba create -y -q -p "$SCRATCH/java" -c conda-forge 'openjdk=17'
    export JAVA_HOME="$SCRATCH/java/lib/jvm"
fi
