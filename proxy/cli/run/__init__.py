"""`ctxmode run`: one program, pointed at a proxy of its own."""
