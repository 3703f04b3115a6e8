story: A Ready database. A backup two days ago failed and is kept as history; the latest Job failed once and then
  completed. The operator lost its lease once and restarted.
source: made up from noise seen in public reports
culprit: []
mentions: []
