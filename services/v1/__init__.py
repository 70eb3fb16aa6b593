"""The stubs that scripts/protos.sh generates from protos/."""
