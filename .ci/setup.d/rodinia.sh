# Rodinia's own files, and the original programs' outputs on them, are kept beside the checkout.
export XPU_RODINIA_DATA="${XPU_RODINIA_DATA:-$PWD/../shared/data/rodinia}"
require rodinia-data
