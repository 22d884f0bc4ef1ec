#!/bin/sh
# Makes the namespace TEMPORAL_NAMESPACE at TEMPORAL_ADDRESS, unless it is there.
set -u

# The server's port opens a little before it takes requests.
for _ in $(seq 60); do
	temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 && exit 0
	temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 72h
	sleep 2
done
exit 1
