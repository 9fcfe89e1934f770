name: exact
