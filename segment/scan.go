package segment

// A visitor is given a record, and the offset of its validity byte in the file.
type visitor func(r record, validityAt int) error

// everything is the range of all sequence numbers.
var everything = Range{Last: 1<<64 - 2}

// scan visits a segment's intact records in sorted ranges.
func (l *Log) scan(seg *segment, ranges Ranges, visit visitor) error {
	v, err := l.openView(seg.place, seg.index)
	if err != nil {
		return err
	}
	defer v.buf.Release()
	return v.scan(seg.packed, ranges, visit)
}

func (v *view) scan(packed bool, ranges Ranges, visit visitor) (err error) {
	v.reportIfMissing()
	if ranges[0].Last >= v.seqs.Last {
		v.pageIn(ranges[0].First)
	}
	scan := v.scanRecords
	if packed {
		scan = v.scanBlocks
	}
	if !guard(func() { err = scan(ranges, visit) }) {
		v.report("it was cut short, or became unreadable, while it was read")
	}
	return err
}

func (v *view) scanRecords(ranges Ranges, visit visitor) error {
	offset := 0
	for _, seqs := range ranges {
		offset = max(offset, v.index.before(seqs.First))
		for r, end := v.next(offset); r != nil && r.seq() <= seqs.Last; r, end = v.next(end) {
			if offset = end; r.seq() < seqs.First {
				continue
			}
			if err := visit(r, end-len(r)+validityOffset); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *view) scanBlocks(ranges Ranges, visit visitor) error {
	var data []byte
	for b := range v.blocks(ranges[0].First) {
		wanted := ranges.overlapping(b.seqs)
		if len(wanted) == 0 {
			continue
		}
		data = v.appendRecords(data[:0], b)
		validityAt := b.offset + blockHeaderSize
		for r := range records(data) {
			if wanted.cover(Range{First: r.seq(), Last: r.seq()}) {
				if err := visit(r, validityAt); err != nil {
					return err
				}
			}
			validityAt++
		}
	}
	return nil
}
