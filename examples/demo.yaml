# An order desk on the scripted model: no key, no network. `agui-gateway --demo` runs this file.
# The first rule that matches answers. docs/configuration.md describes every key.
agents:
  default:
    description: A scripted order desk. Try "Cancel order O-7."
    model:
      api: script
      pace: 40ms
      rules:
        # CopilotKit asks for suggestions in a message that names this tool.
        - when: {message: 'calling the `copilotkitSuggest` tool'}
          toolCalls:
            - name: copilotkitSuggest
              arguments:
                suggestions:
                  - {title: Cancel an order, message: Cancel order O-12.}
                  - {title: Pin an order, message: Pin order O-12.}
                  - {title: Delivery options, message: "What are the delivery options?"}

        - when: {message: '\bcancel\b.{0,80}?\bO-(\d+)'}
          toolCalls:
            - {name: cancelOrder, arguments: {orderId: O-$1}}

        - when: {message: '\b(where|status|track)\b.{0,80}?\bO-(\d+)'}
          toolCalls:
            - {name: getOrder, arguments: {orderId: O-$2}}

        # pinOrder runs in the browser: frontend-demo offers it with each request.
        - when: {message: '\bpin\b.{0,80}?\bO-(\d+)'}
          toolCalls:
            - {name: pinOrder, arguments: {orderId: O-$1}}

        - when: {tool: pinOrder, result: '"pinned":"([^"]*)"'}
          text: I have pinned **$1** above our conversation.

        # The gateway writes these three results itself when a tool did not run or did not work.
        - when: {result: '"status":\s*"denied"'}
          text: Understood, I have not cancelled the order. It stays as it is.

        - when: {result: '"status":\s*"cancelled"'}
          text: That request was withdrawn before it finished. Ask again if you still need it.

        - when: {result: '"status":\s*"error"'}
          text: Sorry, something went wrong and I could not confirm that. Please try again.

        - when: {tool: cancelOrder, result: '"refund":"([^"]*)"'}
          text: Your order is cancelled. The refund of $1 will reach you within five days.

        - when: {tool: getOrder, result: '"location":"([^"]*)","arrives":"([^"]*)"'}
          text: Your order is at $1 and should arrive on $2.

        # Long enough to reload the page, or kill the gateway, while it streams.
        - when: {message: '\b(returns?|refunds?|policy)\b'}
          text: |-
            You can return anything within thirty days of delivery, and you do not need to give a reason. The item should be complete and in a state in which we can sell it again. Opening the box and trying it at home is fine.

            To start a return, find the order in your account and choose the items to send back. We will email you a prepaid label. Pack the items in any sturdy box, stick the label over the old one, and hand the parcel in at a post office or a parcel locker. Keep the receipt until your refund arrives.

            We check each return within two working days and refund it to the way you paid. Banks usually take another three to five days to show the money. If you return the whole order, we refund standard delivery too. If you would rather exchange an item for another size or colour, we send the replacement as soon as the carrier scans your parcel.

            A few things cannot come back: gift cards, food, items made to your measurements, and sealed hygiene products once they are opened. If something arrives damaged or stops working within two years, none of these limits apply. Send us a photo, and we will repair it, replace it or refund it, whichever you prefer.

        - when: {message: '\b(delivery|shipping)\b'}
          text: |-
            We deliver in **three ways**:

            | Option | Arrives | Price |
            |---|---|---|
            | Standard | in three to five days | free |
            | Parcel locker | in two days | 2.50 EUR |
            | Express | tomorrow | 9.00 EUR |

            - Order by **noon**, and your parcel leaves on the same day.
            - You can change the address until the carrier has scanned it.

        - text: >-
            I am a scripted demo, not a language model. Try "Cancel order O-7.",
            "Where is order O-7?" or "What is your return policy?"

    tools:
      cancelOrder:
        description: Cancel an order and refund it.
        parameters: &order
          type: object
          properties:
            orderId: {type: string, pattern: '^O-[0-9]+$', description: "The order's id, such as O-7."}
          required: [orderId]
        needsApproval: true
        result: {cancelled: true, refund: 42.00 EUR}

      getOrder:
        description: Find out where an order is.
        parameters: *order
        result: {location: the Leipzig depot, arrives: Friday}
