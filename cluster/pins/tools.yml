# What checks the protos and the files in deploy/.
channels:
  - conda-forge
dependencies:
  - buf=1.66.0
  - docker-compose=5.5.1
  - etcd=3.4.16
  - grpcurl=1.9.3
  - kubernetes-client=1.34.3
  - kubernetes-server=1.34.3
