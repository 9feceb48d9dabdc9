"""A shop: records linked by ids, returned as `key: value` text. Model-written, and used for tuning."""

ORDERS = {
    "A17": ("C4", "K2", 6, "shipped"),
    "B52": ("C9", "M8", 14, "delayed"),
    "D03": ("C1", "T5", 23, "refunded"),
}
CUSTOMERS = {
    "C4": ("Northwind Tools", "Porto"),
    "C9": ("Harbor Foods", "Tartu"),
    "C1": ("Alder Print", "Graz"),
}
PRODUCTS = {"K2": ("kettle", 37), "M8": ("lamp", 129), "T5": ("stapler", 18)}
WEATHER = {"porto": "foggy", "tartu": "snowing", "graz": "windy"}


async def get_order(order_id: str) -> str:
    """Look up an order: its customer_id, sku, quantity and status."""
    if order_id not in ORDERS:
        return f"No order {order_id!r}."
    return "customer_id: {}, sku: {}, quantity: {}, status: {}".format(*ORDERS[order_id])


async def get_customer(customer_id: str) -> str:
    """Look up a customer: name and city."""
    if customer_id not in CUSTOMERS:
        return f"No customer {customer_id!r}."
    return "name: {}, city: {}".format(*CUSTOMERS[customer_id])


async def get_product(sku: str) -> str:
    """Look up a product: name and unit price."""
    if sku not in PRODUCTS:
        return f"No product {sku!r}."
    return "name: {}, unit price: {}".format(*PRODUCTS[sku])


async def get_weather(city: str) -> str:
    """Today's weather in a city."""
    return WEATHER.get(city.lower(), f"No city {city!r}.")


async def multiply(a: int, b: int) -> str:
    """Multiply two numbers."""
    return str(a * b)


TOOLS = [get_order, get_customer, get_product, get_weather, multiply]
