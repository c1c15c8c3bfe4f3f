let[@inline never] ( +% ) a b = (a + b) mod 7
let () = exit (Array.length Sys.argv +% 6)
