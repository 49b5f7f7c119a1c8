"""dbt projects for tests."""

SHOP = {
    "dbt_project.yml": """
name: shop
profile: a_warehouse_that_is_not_here
models: {shop: {+materialized: table, staging: {+materialized: view, +schema: staging}}}
""",
    "models/staging/stg_customers.sql": "select id as customer_id, first_name, last_name "
    "from {{ ref('raw_customers') }}",
    "models/staging/stg_orders.sql": "select id as order_id, user_id as customer_id, order_date, status "
    "from {{ ref('raw_orders') }}",
    "models/staging/stg_payments.sql": "select id as payment_id, order_id, payment_method, "
    "amount / 100 as amount from {{ ref('raw_payments') }}",
    "models/orders.sql": """
{% set ways = ['credit_card', 'coupon', 'bank_transfer', 'gift_card'] %}
select o.*,
    {% for way in ways %} sum(if(payment_method = '{{ way }}', amount, 0)) as {{ way }}_amount, {% endfor %}
    sum(amount) as amount
from {{ ref('stg_orders') }} o left join {{ ref('stg_payments') }} using (order_id)
group by all
""",
    "models/customers.sql": """
select c.*, min(order_date) as first_order, max(order_date) as most_recent_order,
    nullif(count(order_id), 0) as number_of_orders, sum(amount) as customer_lifetime_value
from {{ ref('stg_customers') }} c left join {{ ref('orders') }} using (customer_id)
group by all
""",
    "models/docs.md": "{% docs status %}Where the order is, in ${currency}.{% enddocs %}",
    "models/schema.yml": """
models:
  - name: stg_payments
    columns:
      - {name: payment_id, data_tests: [unique, not_null]}
  - name: customers
    description: One row for each customer.
    columns:
      - {name: customer_id, tests: [unique, not_null]}
      - {name: total_order_amount, description: A column that is long gone.}
  - name: orders
    columns:
      - {name: order_id, data_tests: [unique, not_null]}
      - {name: amount, data_tests: [not_null]}
      - name: customer_id
        data_tests:
          - relationships: {arguments: {to: "ref('customers')", field: customer_id}}
      - name: status
        description: '{{ doc("status") }}'
        data_tests:
          - accepted_values: {values: [placed, shipped, completed, return_pending, returned]}
""",
}

SOURCES = "sources: [{name: partner, tables: [{name: orders}, {name: customers}, {name: unused}]}]\n"


def write_dbt(project, files, folder="analytics"):
    for name, text in {"dbt_project.yml": "name: shop\nprofile: shop\n", **files}.items():
        project.write(f"{folder}/{name}", text)
