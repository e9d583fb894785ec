#!/bin/bash
# The other hosts would take this run past 45 minutes, so they are jobs of their own in the workflow.
set -euo pipefail
bash .ci/hosts.sh armv7
