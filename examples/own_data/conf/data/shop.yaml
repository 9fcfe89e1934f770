# tercet calls _target_ with path and with every key that is not one of its own: here, query.
_target_: shop.read_query
path: shop.db
query: SELECT region, kg, hours FROM orders JOIN customers ON customers.id = orders.customer

name: shop
target: hours
