package vfs

import "unsafe"

// AlignedBuffer returns size bytes that start on a block boundary, as direct
// I/O requires. Go has no other way to ask for an address's alignment.
func AlignedBuffer(size int) []byte {
	b := make([]byte, size+BlockSize)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(b))) % BlockSize)
	return b[skip : skip+size : skip+size]
}
