# Rodinia's own files, and the original programs' outputs on them, are kept beside the checkout.
# Where they were named or are there, the tests that read them may not skip.
if [ -n "${XPU_RODINIA_DATA:-}" ] || [ -d ../shared/data/rodinia ]; then
    export XPU_RODINIA_DATA="${XPU_RODINIA_DATA:-$PWD/../shared/data/rodinia}"
    require rodinia-data
else
    echo "skipping the comparisons with Rodinia's own files; XPU_RODINIA_DATA names their folder"
fi
