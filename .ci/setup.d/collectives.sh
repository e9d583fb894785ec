# Both MPIs for the transport's tests, and ip for the job across network namespaces.
apt_install openmpi-bin mpich iproute2
require openmpi mpich
