# A real S3 server on loopback, for the cold tier's tests. Sourced by .ci/run.
micromamba create -y -q -p "$SCRATCH/seaweedfs" -c conda-forge seaweedfs
mkdir -p "$SCRATCH/seaweedfs-data"
cat > "$SCRATCH/seaweedfs-s3.json" <<'JSON'
{"identities": [{"name": "test", "credentials": [{"accessKey": "dummy", "secretKey": "dummysecret"}],
                 "actions": ["Admin", "Read", "Write", "List"]}]}
JSON
# Left to itself it binds the machine's own address and sends telemetry.
"$SCRATCH/seaweedfs/bin/weed" server -dir="$SCRATCH/seaweedfs-data" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -master.telemetry=false -master.peers=none -master.port=18441 -master.volumeSizeLimitMB=16 \
    -volume.port=18442 -volume.max=20 -volume.preStopSeconds=0 -filer -filer.port=18443 \
    -s3 -s3.port=18444 -s3.ip.bind=127.0.0.1 -s3.port.iceberg=0 -s3.config="$SCRATCH/seaweedfs-s3.json" \
    > "$SCRATCH/seaweedfs.log" 2>&1 &
SERVER_PIDS+=($!)
export HANSARD_TEST_S3=http://127.0.0.1:18444
curl --silent --show-error --fail --output /dev/null --noproxy '*' --retry 60 --retry-delay 1 --retry-all-errors \
    --aws-sigv4 aws:amz:us-east-1:s3 --user dummy:dummysecret --request PUT "$HANSARD_TEST_S3/hansard-test" \
    2>> "$SCRATCH/seaweedfs.log" || { tail -n 30 "$SCRATCH/seaweedfs.log"; exit 1; }
