"""The 77 labels of W3: what a parcel carrier's customer may want."""

_TOPICS = {
    "delivery": "late missed wrong_address time_window left_outside proof signature",
    "parcel": "lost damaged opened wrong_contents size_limit weight_limit forbidden_goods",
    "tracking": "not_updating number_unknown says_delivered notifications map history sharing",
    "pickup": "booking cancellation driver_absent recurring opening_hours locker_code point_closed",
    "return": "label deadline status refused without_printer cost address",
    "customs": "duty_dispute documents held tariff_code gift_rules payment broker",
    "invoice": "copy wrong_amount vat_number due_date surcharge credit_note consolidation",
    "payment": "declined taken_twice refund_delay methods direct_debit receipt voucher",
    "account": "locked password_reset closure new_user address_book data_export business_upgrade",
    "claim": "filing status evidence rejected payout insurance_cover appeal",
    "label": "printing barcode_unreadable voiding bulk_import wrong_service expired api_error",
}

INTENTS = tuple(f"{topic}_{need}" for topic, needs in _TOPICS.items() for need in needs.split())
