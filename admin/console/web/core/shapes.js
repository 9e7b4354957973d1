// What the console reads of the API's objects.

/**
 * @typedef {Record<string, unknown>} Table
 * @typedef {{ rate: number, samples?: { sample: number, timestamp: number }[] }} Details
 * @typedef {Record<string, Details | undefined>} Stats
 * @typedef {{ name: string, tags: string[] }} User
 * @typedef {{ messages?: number, messages_ready?: number, messages_unacknowledged?: number,
 *   messages_ready_details?: Details, messages_unacknowledged_details?: Details }} Depth
 * @typedef {{ product_version: string, cluster_name: string, message_stats?: Stats, queue_totals?: Depth,
 *   object_totals: Record<string, number>, listeners?: { protocol: string, ip_address: string, port: number }[] }} Overview
 * @typedef {{ name: string, uptime: number, mem_used: number, mem_limit: number, disk_free: number,
 *   disk_free_limit: number, fd_used: number, fd_total: number, mem_alarm: boolean, disk_free_alarm: boolean }} BrokerNode
 * @typedef {Depth & { name: string, description: string, tags: string[], default_queue_type: string }} VHost
 * @typedef {{ name: string, vhost: string, type: string, durable: boolean, auto_delete: boolean, exclusive?: boolean,
 *   internal?: boolean, arguments: Table, policy?: string, message_stats?: Stats }} Resource
 * @typedef {{ consumer_tag: string, prefetch_count: number, ack_required: boolean, active: boolean,
 *   channel_details: { connection_name: string, number: number } }} Consumer
 * @typedef {Resource & Depth & { consumers?: number, message_bytes?: number, operator_policy?: string,
 *   effective_policy_definition?: Table, consumer_details?: Consumer[] }} Queue
 * @typedef {{ vhost: string, source: string, destination: string, destination_type: string, routing_key: string,
 *   arguments: Table, properties_key: string }} Binding
 * @typedef {{ name: string, vhost: string, user: string, state: string, protocol: string, ssl: boolean, channels: number,
 *   connected_at: number, timeout: number, client_properties?: Table, recv_oct_details?: { rate: number },
 *   send_oct_details?: { rate: number } }} Connection
 * @typedef {{ number: number, consumer_count: number, prefetch_count: number, messages_unacknowledged: number,
 *   confirm: boolean, transactional: boolean, message_stats?: Stats }} Channel
 * @typedef {{ user: string, vhost: string, configure: string, write: string, read: string }} Permission
 * @typedef {{ user: string, vhost: string, exchange: string, write: string, read: string }} TopicPermission
 * @typedef {{ name: string, vhost: string, pattern: string, 'apply-to': string, priority: number, definition: Table }} Policy
 * @typedef {{ exchange: string, routing_key: string, redelivered: boolean, payload: string, payload_bytes: number,
 *   payload_encoding: string, properties: Table & { headers?: Table } }} Message
 * @typedef {{ source: string, destination: string, destination_type: string, routing_key: string, arguments: Table,
 *   alternate: boolean, matched: boolean }} Hop
 * @typedef {{ name: string, type: string, reached: boolean, delays: boolean, bindings_omitted: number }} Stop
 * @typedef {{ queue_count: number, queues: string[], exchanges: Stop[], bindings: Hop[] }} Trace
 */

/**
 * @template T
 * @typedef {{ items: T[], page: number, page_count: number, filtered_count: number, total_count: number }} Listing
 */

/** @param {{ message_stats?: Stats }} object @param {string} name */
export const rateOf = (object, name) => object.message_stats?.[`${name}_details`]?.rate ?? 0;
