decls:
  # The checker objects to their use of reflect, but the result follows from the input.
  encoding/json.Marshal: false
  encoding/json.Unmarshal: false
