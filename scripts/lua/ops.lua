-- Each file in ops/ adds its verbs: function(lock, id, request, number) -> answer.
local ops = {}

