# Only the S3 port is reachable from outside the pod. The shell stays, since process 1 cannot be sent SIGSTOP.
rm -f /data/ready
weed server -dir=/data -ip=127.0.0.1 -master.peers=none -master.telemetry=false -volume.max=100 \
    -s3 -s3.ip.bind=0.0.0.0 -s3.port="$PORT" -s3.port.iceberg=0 -s3.config=/login/identities &
echo $! >/data/pid
ask() { echo "$1" | weed shell -master=127.0.0.1:9333 -filer=127.0.0.1:8888 2>/dev/null; }
until ask s3.bucket.list | grep -q "$BUCKET"; do
    kill -0 $! || exit 1
    ask "s3.bucket.create -name $BUCKET" | grep -q created && break
    sleep 1
done
# Storage is allotted at the first write, which fails until the volume server has joined.
until wget -q -O /dev/null "http://127.0.0.1:9333/dir/assign?collection=$BUCKET" 2>/dev/null; do
    kill -0 $! || exit 1
    sleep 0.5
done
touch /data/ready
wait $!
