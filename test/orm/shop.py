"""Migrates, writes, queries and introspects through Django, and prints what it sees.

The server's defaults decide the access method, so the output can be compared between heap and
txtable.  The connection comes from libpq's environment; the argument is the database.
"""

import io
import sys
from decimal import Decimal
from typing import Any

import django
from django.conf import settings
from django.core.management import call_command
from django.db import IntegrityError, connection, migrations, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ProjectState
from django.db.models import Count, F, Sum


def migrate(state: ProjectState, *operations: Any) -> ProjectState:
    migration = migrations.Migration(f"step_{len(state.models)}_{len(operations)}", "shop")
    migration.operations = list(operations)
    return MigrationExecutor(connection).apply_migration(state, migration)


def migrate_framework() -> ProjectState:
    call_command("migrate", verbosity=0)
    return MigrationExecutor(connection).loader.project_state()


def create_tables(state: ProjectState) -> ProjectState:
    product = [
        ("code", models.CharField(max_length=10, primary_key=True)),
        ("price", models.DecimalField(max_digits=8, decimal_places=2)),
        ("details", models.JSONField(default=dict)),
    ]
    sale = [
        ("id", models.AutoField(primary_key=True)),
        ("product", models.ForeignKey("shop.Product", models.CASCADE)),
        ("buyer", models.ForeignKey("auth.User", models.SET_NULL, null=True)),
        ("quantity", models.PositiveIntegerField(db_index=True)),
    ]
    return migrate(
        state, migrations.CreateModel("Product", product), migrations.CreateModel("Sale", sale)
    )


def write(state: ProjectState) -> None:
    products = state.apps.get_model("shop", "Product").objects
    sales = state.apps.get_model("shop", "Sale").objects
    buyer = state.apps.get_model("auth", "User").objects.create(username="ann")
    try:
        state.apps.get_model("auth", "User").objects.create(username="ann")
    except IntegrityError as error:
        print("taken:", error)
    for number in range(5):
        products.create(code=f"p{number}", price=Decimal(number) / 4, details={"size": number})
    made = sales.bulk_create(
        sales.model(product_id=f"p{i % 5}", buyer=buyer, quantity=i % 7) for i in range(500)
    )
    print("last id", made[-1].id)
    with transaction.atomic():
        product = products.select_for_update().get(code="p1")
        product.price += 1
        product.save()
        try:
            with transaction.atomic():
                products.create(code="p1", price=0)
        except IntegrityError as error:
            print("duplicate:", error)
        print("created", products.update_or_create(code="p2", defaults={"price": 9})[1])
    try:
        sales.create(product_id="none", quantity=1)
    except IntegrityError as error:
        print("orphan:", error)
    print("updated", sales.filter(quantity=3).update(quantity=F("quantity") + 10))
    print("deleted", products.filter(details__size=4).delete())


def alter_tables(state: ProjectState) -> ProjectState:
    return migrate(
        state,
        migrations.AddField("Sale", "note", models.TextField(default="none")),
        migrations.AlterField("Sale", "id", models.BigAutoField(primary_key=True)),
        migrations.AlterField("Product", "code", models.TextField(primary_key=True)),
        migrations.RenameField("Sale", "quantity", "amount"),
        migrations.RemoveField("Product", "details"),
    )


def query(state: ProjectState) -> None:
    sales = state.apps.get_model("shop", "Sale").objects
    totals = sales.values("product_id", "note", "buyer__username").annotate(
        sales=Count("id"), total=Sum(F("amount") * F("product__price"))
    )
    print(*totals.order_by("product_id"), sep="\n")
    print(list(sales.filter(amount=13).order_by("-id").values_list("id", flat=True)[2:6]))
    definitions = io.StringIO()
    call_command("inspectdb", "shop_product", "shop_sale", stdout=definitions)
    print(definitions.getvalue())


def main() -> None:
    settings.configure(
        DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": sys.argv[1]}},
        INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth",
                        "django.contrib.sessions", "django.contrib.sites"],
        USE_TZ=True,
    )
    django.setup()
    state = create_tables(migrate_framework())
    write(state)
    query(alter_tables(state))


if __name__ == "__main__":
    main()
