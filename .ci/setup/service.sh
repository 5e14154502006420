# The deployment tests run the compose file's commands against PostgreSQL, and validate the file itself.
apt_install postgresql docker-compose wget curl
# The fleet's tests keep worlds in SeaweedFS, an S3-compatible store that Debian does not have.
if [ ! -x /opt/worldbake-seaweedfs/bin/weed ]; then
  micromamba create -y -q -p /opt/worldbake-seaweedfs -c conda-forge seaweedfs
fi
