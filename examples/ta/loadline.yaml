# Settings for the DataX file beside this one:
#   loadline run examples/ta/job.json
#   loadline query "select * from shop_items"
connections:
  ta:
    type: ta
    projects:
      demo-appid: online
