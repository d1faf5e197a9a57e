"""Users' own methods: loading their code, and telling its versions apart."""
