"""A Hive TRANSFORM script: one row out for each tag of a play, with the local hour of the play."""
import json
import sys
from datetime import datetime

for line in sys.stdin:
    listener, track, seconds, played_at, tags = line.rstrip("\n").split("\t")
    hour = datetime.fromtimestamp(int(played_at)).hour
    for tag in json.loads(tags):
        print(listener, track, seconds, hour, tag, sep="\t")
