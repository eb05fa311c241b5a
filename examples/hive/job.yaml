# JSON lines into a table, and that table through a Hive TRANSFORM script into another. It needs python3.
#   loadline run examples/hive/job.yaml
#   loadline query "select tag, count(*) as plays from play_tags group by tag"
name: plays
timezone: Asia/Shanghai
steps:
  parse:
    from: { type: file, path: plays.jsonl, format: lines }
    transform:
      - sql: >
          select get_json_object(line, '$.user') as listener,
                 get_json_object(line, '$.track.id') as track,
                 get_json_object(line, '$.track.seconds') as seconds,
                 get_json_object(line, '$.at') as played_at,
                 get_json_object(line, '$.tags') as tags
          from input
    to:
      type: hive
      table: plays
      mode: overwrite
      columns:
        - { name: listener, type: string }
        - { name: track, type: int }
        - { name: seconds, type: int }
        - { name: played_at, type: bigint }
        - { name: tags, type: string }
  tags:
    needs: [parse]
    from: { type: hive, table: plays }
    transform:
      - script:
          run: python3 split_tags.py
          files: [split_tags.py]
          output:
            - { name: listener, type: string }
            - { name: track, type: int }
            - { name: seconds, type: int }
            - { name: hour, type: tinyint }
            - { name: tag, type: string }
    to: { type: hive, table: play_tags, mode: overwrite }
