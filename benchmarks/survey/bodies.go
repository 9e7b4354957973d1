//go:build linux

package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// noise returns a maker of incompressible bodies.
func noise(size int) bodyMaker {
	random := rand.NewPCG(1, 2)
	return func(dst []byte, number uint64) []byte {
		for dst = binary.BigEndian.AppendUint64(dst, number); len(dst) < size; {
			dst = binary.LittleEndian.AppendUint64(dst, random.Uint64())
		}
		return dst
	}
}

// orders returns a maker of JSON events of about 500 bytes, in which two UUIDs and
// every number, name and place are drawn at random.
func orders() bodyMaker {
	r := rand.New(rand.NewPCG(3, 4))
	pick := func(words ...string) string { return words[r.IntN(len(words))] }
	uuid := func() string {
		return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Int64N(1<<48))
	}
	return func(dst []byte, number uint64) []byte {
		first := pick("Ada", "Bruno", "Chen", "Dara", "Emil", "Fatima", "Goran", "Hana", "Ivan", "Jun", "Kofi", "Lena")
		last := pick("Abe", "Berg", "Costa", "Diaz", "Evans", "Fischer", "Gupta", "Horvat", "Ito", "Jones", "Khan", "Lund")
		dst = fmt.Appendf(binary.BigEndian.AppendUint64(dst, number),
			`{"event_id":%q,"type":"order.%s","occurred_at":"2026-03-14T09:%02d:%02d.%03dZ","order":{"id":%q,"currency":%q,`+
				`"customer":{"id":%d,"name":"%s %s","email":"%[9]s.%[10]s%[11]d@example.com"},"shipping":{"city":%q,"postal_code":"%05d","method":%q},"items":[`,
			uuid(), pick("created", "paid", "shipped", "cancelled"), number/60_000%60, number/1000%60, number%1000, uuid(), pick("EUR", "USD", "GBP"),
			r.IntN(1e6), first, last, r.IntN(100), pick("Berlin", "Lagos", "Lima", "Osaka", "Oslo", "Perth", "Pune", "Quebec"), r.IntN(1e5),
			pick("standard", "express", "pickup"))
		for range 1 + r.IntN(3) {
			dst = fmt.Appendf(dst, `{"sku":"SKU-%05d","quantity":%d,"unit_price":%d.%02d,"gift_wrap":%t},`,
				r.IntN(20_000), 1+r.IntN(4), r.IntN(200), r.IntN(100), r.IntN(10) == 0)
		}
		return append(dst[:len(dst)-1], "]}}"...)
	}
}
