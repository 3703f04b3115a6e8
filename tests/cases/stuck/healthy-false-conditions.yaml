story: Two Ready databases whose operators use conditions where False or a warning is normal, and log a harmless
  warning all day.
source: made up from noise seen in public reports
culprit: []
mentions: []
