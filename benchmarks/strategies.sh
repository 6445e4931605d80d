#!/usr/bin/env bash
# Trains news/t5 with three context strategies at one small budget, and compares them with greedy search.
# Usage: benchmarks/strategies.sh DATA OUTPUT, where DATA holds train.jsonl and test.jsonl with no images.
set -euo pipefail
data=$1 output=$2 predictions=()
mkdir -p "$output/data"
awk 'NR % 3 == 0' "$data/train.jsonl" >"$output/data/train.jsonl"
for strategy in first-words focus oracle-sentence-global; do
  run=$output/$strategy
  python -m capjax train news/t5 --data "$output/data" --workdir "$run/model" \
    --set context.strategy="$strategy" --set train.steps=48 --set optimizer.warmup_steps=8
  python -m capjax evaluate "$run/model" --data "$data" --beams 1 --output "$run"
  predictions+=("$run/predictions.jsonl")
done
python -m capjax compare "${predictions[@]}" --references "$data/test.jsonl" --metrics bleu,rouge_l,cider,entities
