# Holds the lines of gpu_bench's table to the targets, which were set for an H100.

function judge(what, value, target, unit) {
  printf "%-7s %s: %.1f%s, against %d%s\n", (value >= target ? "met" : "MISSED"), what, value, unit,
         target, unit
}

# The share is the last percentage of a line, after the spread. It is absent if the GPU's bandwidth
# is not known.
function judge_share(what, target,    field, found, share) {
  for (field = 1; field <= NF; field++) {
    if ($field ~ /%$/) { found++; share = $field + 0 }
  }
  if (found == 2) judge(what ", share of bandwidth", share, target, "%")
  else printf "unknown %s: gpu_bench does not know this GPU's bandwidth\n", what
}

BEGIN { print "\nTargets" }
/^decode +llama-3.1-8b [^ ]+ batch 1 / { judge_share("8B " $3 " decode at batch 1", 80) }
/^decode-attention .* of 128 f16 batch 64 of 8192 / {
  judge_share("decode attention, 64 sequences of 8,192", 85)
}
/^prefill-attention .* of 128 f16 batch 1 of (4096|16384) / {
  judge("prefill attention, heads of 128, " $10 " tokens", $NF, 400, " TFLOP/s")
}
